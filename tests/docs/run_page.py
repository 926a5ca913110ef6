"""Runs one page's steps, given as JSON, in this process's folder and environment."""

import json
import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path


def run_shell(code):
    with tempfile.NamedTemporaryFile() as state:
        script = f"{code}\nenv -0 > {state.name}"
        if subprocess.call(["bash", "-e", "-o", "pipefail", "-c", script]) != 0:
            sys.exit("That block failed.")
        variables = dict(pair.split("=", 1) for pair in state.read().decode().split("\0") if pair)
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(variables["PWD"])


def run_python(code, line, module):
    # From a file, so that functions have source text and tracebacks have lines.
    script = SCRIPTS / f"line_{line}.py"
    script.write_text(code)
    exec(compile(code, script, "exec"), vars(module))


SCRIPTS = Path.cwd().parent
sys.path[0] = ""
page = sys.modules["page"] = types.ModuleType("page")
for step in json.loads(sys.argv[1]):
    print(f"--- line {step['line']}")
    if step["file"]:
        Path(step["file"]).parent.mkdir(parents=True, exist_ok=True)
        Path(step["file"]).write_text(step["code"])
    elif step["language"] == "python":
        run_python(step["code"], step["line"], page)
    else:
        run_shell(step["code"])
