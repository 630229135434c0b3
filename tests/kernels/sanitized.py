"""`make sanitized`: the native kernels' tests, on the build in the folder that is named."""

import sys
from pathlib import Path

import pytest

from jaxfourier import kernels
from jaxfourier.kernels import native

if __name__ == "__main__":
    kernels.__path__.insert(0, str(Path(sys.argv[1], "jaxfourier", "kernels").resolve()))
    assert b"__asan_report" in Path(native.library()._name).read_bytes(), "this build has no sanitizer"
    options = [
        "--capture=sys",  # capturing the descriptors would swallow the sanitizer's report
        "-Wignore::pytest.PytestAssertRewriteWarning",  # jaxtyping is a plugin, and is imported already
    ]
    files = [str(Path(__file__).with_name(name)) for name in ("test_kernels.py", "test_subcubes.py")]
    sys.exit(pytest.main(["-q", *options, "-k", "not plain", *files]))
