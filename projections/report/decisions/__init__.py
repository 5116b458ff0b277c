"""What a plan's candidates come to side by side: the ranking, a matrix, load, baselines and drift."""
