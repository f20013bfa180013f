"""The record of every slot, pause and alert. The only SQL."""
