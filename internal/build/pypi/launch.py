"""Runs a command with the server's packages and none of the system's, as a virtual environment would."""

import runpy
import site
import sys

sys.path[:] = [folder for folder in sys.path if folder != site.getuserbase()]
site.addsitedir(site.getusersitepackages())
site.setquit()
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
