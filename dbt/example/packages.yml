packages:
  - local: ..
