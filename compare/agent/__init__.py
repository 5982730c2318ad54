"""The part of the recorder that lives in the watched program's process.

It also runs on Python 3.7 beside TensorFlow 1.15, and under another package name, so that a user's
own `compare.py` still imports. So it uses relative imports, and only what TensorFlow installs.
"""
