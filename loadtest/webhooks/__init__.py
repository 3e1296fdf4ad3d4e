"""Locust users that call the four verbs as kube-scheduler does."""
