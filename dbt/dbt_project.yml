name: scd2
config-version: 2
require-dbt-version: ">=1.9.0"
macro-paths: [macros]
