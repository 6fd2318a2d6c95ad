"""What every method shares: checked input, class appearance, neighbourhood fusion, results and scores."""
