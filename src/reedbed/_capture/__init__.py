"""pcap and pcapng to header records and back. This package knows nothing of privacy."""
