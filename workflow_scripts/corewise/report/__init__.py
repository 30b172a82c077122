"""What people read: the plan, the terminal summary and the page."""
