"""The queue and the lone pods, kept in step with what the teams use."""
