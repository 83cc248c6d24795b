"""Searching for, downloading and filtering web images."""
