"""`python -m playground` is the `playground` command."""

from playground.ui.cli import main

raise SystemExit(main())
