"""What is learned: detectors, classifiers and their file."""
