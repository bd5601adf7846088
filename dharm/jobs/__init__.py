"""Scheduled retraining: a job's file, its input files, its versions and its exports."""
