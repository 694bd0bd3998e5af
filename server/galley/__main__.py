"""`python -m galley`."""

from galley.cli.main import main

raise SystemExit(main())
