"""Image search: the adapter for icrawler, which lists and parses the result pages that `Downloader` fetches."""

import logging
from itertools import chain, zip_longest
from queue import Queue
from types import SimpleNamespace
from typing import Any, Literal
from urllib.parse import quote_plus

from ...errors import InputError
from ..record import RejectedError
from .download import Downloader
from .settings import SearchEngine, WebSettings


def search_image_urls(
    query: str, settings: WebSettings, downloader: Downloader
) -> tuple[list[str], list[dict[str, str]]]:
    """Return the engines' image URLs, interleaved and distinct, and a `skipped` entry for each engine that failed.

    Raises `InputError` if no engine returns a URL.
    """
    urls_by_engine = []
    failures = []
    for engine in settings.engines:
        urls = []
        try:
            for page_url in _list_page_urls(engine, query, settings.results):
                page_image_urls = _parse_result_page(engine, downloader.fetch_url(page_url))
                if not page_image_urls:
                    break
                urls += page_image_urls
            if not urls:
                raise RejectedError("its response lists no image")
        except RejectedError as reason:
            failures.append({"file": engine, "reason": str(reason)})
        urls_by_engine.append(list(dict.fromkeys(urls))[: settings.results])
    if not any(urls_by_engine):
        raise InputError(f"No engine found `{query}`; {failures[-1]['file']}: {failures[-1]['reason']}. Try urls=FILE")
    interleaved = chain.from_iterable(zip_longest(*urls_by_engine))
    return list(dict.fromkeys(filter(None, interleaved))), failures


def _create_crawler_component(engine: SearchEngine, role: Literal["Feeder", "Parser"]) -> Any:
    try:
        from icrawler import builtin
    except ImportError:
        raise InputError("query= needs a search library; install it with: pip install 'inhand[web]'") from None
    component_class = getattr(getattr(builtin, engine), f"{engine.title()}{role}")
    return component_class(thread_num=1, signal=None, session=None)


def _list_page_urls(engine: SearchEngine, query: str, max_results: int) -> list[str]:
    feeder = _create_crawler_component(engine, "Feeder")
    feeder.out_queue = Queue()
    # icrawler escapes the query only for Google.
    feeder.feed(query if engine == "google" else quote_plus(query), 0, max_results)
    return [url.replace("http://image.baidu", "https://image.baidu") for url in feeder.out_queue.queue]


def _parse_result_page(engine: SearchEngine, page: bytes) -> list[str]:
    parser = _create_crawler_component(engine, "Parser")
    # Its own logger is the process-wide "parser". Failures are reported as `skipped` entries instead.
    parser.logger = logging.Logger(__name__, logging.CRITICAL)
    try:
        return [entry["file_url"] for entry in parser.parse(SimpleNamespace(content=page)) or []]
    except KeyError, TypeError, ValueError:
        raise RejectedError("its response is not a list of results; it may block automated requests") from None
