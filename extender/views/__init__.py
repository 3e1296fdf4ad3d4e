"""What people see: plans, the queue and one tree, as text, JSON and a page. All read-only."""
