"""pcap and pcapng to header records and back. This package knows nothing of privacy.

    file ──reader──> Frames ──decoder──> Packets ──builder──> Frames ──writer──> file

Start at `records`, which defines both types. `pcap` and `pcapng` know the file formats, and
`layers` the protocols.
"""
