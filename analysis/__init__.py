"""What is computed: imagery, plants, plots, tables and reports."""
