"""From segments to a batch on the device: queue, mix, split, stage."""
