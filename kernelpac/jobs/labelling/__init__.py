"""What `label` needs around its loop: the work in hand, its file, and its page."""
