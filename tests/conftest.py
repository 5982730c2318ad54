"""Settings for the whole suite."""

import gc


def pytest_collection_finish():
    # TensorFlow's modules live to the end, and each full collection would walk through them all.
    gc.freeze()
