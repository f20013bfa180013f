"""The records that both wings share: entries, options, placeholders and runs. No I/O."""
