"""The only importer of Ray and Horovod."""
