"""The service against the stock scheduler, on a real control plane."""
