"""The page's templates. This file makes them package data."""
