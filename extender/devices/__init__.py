"""Dynamic Resource Allocation: which devices exist, who has them, and what pending pods claim.

kube-scheduler does the allocating. This package only predicts where it will succeed.
"""
