"""Assembles, resumes and stops one training run."""
