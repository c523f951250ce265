"""What each exercise must do: one module a lesson, named after it."""
