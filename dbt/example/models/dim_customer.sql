{#
  A move starts a version, and a corrected email is written to all versions. The feed leaves
  unchanged values empty. The first version begins at created_at, so that early orders find it.
#}
{{ config(
    materialized='scd2',
    unique_key='customer_id',
    updated_at='changed_at',
    overwrite_cols=['email'],
    partial_cols=['email', 'city'],
    first_valid_from='created_at',
    column_names={'scd_id': 'customer_key', 'version_number': 'version', 'is_current': 'is_current'},
) }}

select customer_id, email, city, created_at, changed_at from {{ ref('customer_changes') }}
