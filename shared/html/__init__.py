"""Jinja templates of the static pages and the studio, and the images embedded in them."""
