"""`Monitor`: its records of the batches, its experts, its reports and its page."""
