"""Runs inside the watched program's process. Start at watch.py.

It also runs on Python 3.7 beside TensorFlow 1.15, and under another package name, so that a user's
own `compare.py` still imports. So it uses relative imports, and only what TensorFlow installs. The
same holds for what it imports: trace/, matching/, and the residuals and evaluations of judge/.
"""
