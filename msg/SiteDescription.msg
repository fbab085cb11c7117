# The site that a processing center runs, so that a bag carries it. Topic: lvs/site, latched.

string center  # The sender's id
int64 time_ns  # Unix time at which it was sent
string yaml    # The text of the site file (docs/site.md)

# Authentication (docs/security.md). Zero or empty when the message is unsigned.
uint64 boot_id   # Chosen at random each time the sender starts
uint64 sequence  # Counts the sender's messages of this type since it started, from 1
uint8[] tag      # Ed25519 signature of the values of all other fields
