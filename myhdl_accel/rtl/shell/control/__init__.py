"""The controller: from instructions to load requests and tasks."""
