"""Tables, plots and pages, drawn from run folders alone. Published figures are read here and nowhere else."""
