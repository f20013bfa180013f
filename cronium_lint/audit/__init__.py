"""`cronium audit`: measures how late and how lossy native schedules have been."""
