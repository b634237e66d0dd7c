import pathlib
import re
import subprocess
import sys

SCRIPT = pathlib.Path(__file__).parent.parent / "examples" / "train.py"


def test_the_network_learns():
    output = subprocess.run([sys.executable, SCRIPT, "--epochs=2"], capture_output=True, text=True, check=True).stdout
    assert float(re.findall(r"accuracy ([\d.]+)%", output)[-1]) > 80
