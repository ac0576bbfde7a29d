"""Installs PufferLib without its C games, whose build would download from GitHub.

Its `setup.py` does that even to tell pip its metadata, so the source is fetched here.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

NAME = "pufferlib-3.0.0"
SHA256 = "7df3a3e3f5f894d78d2a1f5374097890aec01473183e748abefe4f3faa10eaa9"


def main() -> None:
    page = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/") + "/pufferlib/"
    link = re.search(f'href="([^"]*{NAME}.tar.gz)', urllib.request.urlopen(page).read().decode())
    data = urllib.request.urlopen(urllib.parse.urljoin(page, link[1])).read()
    if hashlib.sha256(data).hexdigest() != SHA256:
        sys.exit(f"{NAME} has another hash than {SHA256}.")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "source.tar.gz").write_bytes(data)
        shutil.unpack_archive(Path(folder, "source.tar.gz"), folder)
        setup = Path(folder, NAME, "setup.py")
        # It leaves this undefined without the games, and takes any nvcc for a sign of a GPU.
        text = setup.read_text().replace('shutil.which("nvcc")', "False")
        setup.write_text(f"c_extension_paths = []\n{text}")
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
        subprocess.run([*pip, setup.parent], env=os.environ | {"NO_OCEAN": "1"}, check=True)


if __name__ == "__main__":
    main()
