"""Pictures of what an agent does."""
