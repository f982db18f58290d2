"""What every layer shares: errors, options, messages, hashes and plain file formats."""
