"""lprun-worker.py serve|list FILE [KEY=VALUE...]: hosts one Python back end for lprun."""

import os
import sys

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path.insert(0, here)  # this copy of the package, whichever is installed
    from lprun.worker import main

    sys.exit(main(os.path.join(here, "liblprun-serve.so"), sys.argv[1:]))
