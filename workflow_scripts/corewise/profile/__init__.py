"""Where the time goes in one watched run: stacks, phases, lines, operators, and places to edit."""
