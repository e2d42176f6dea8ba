{# Whether the database has an scd2 that this package can work with. #}

{# The release that this package belongs to, less its last number. #}
{% macro _release() %}
  {{ return([0, 3]) }}
{% endmacro %}


{# The database's release and edition, or none. The extension's SQL may be too old to be called. #}
{% macro _installed() %}
  {% set query %}
    select (select extversion from pg_catalog.pg_extension where extname = 'scd2'),
           exists (select from pg_catalog.pg_proc p join pg_catalog.pg_namespace n on n.oid = p.pronamespace
                   where n.nspname = 'scd2' and p.proname = 'version')
  {% endset %}
  {% set extension, has_version = scd2._query(query)[0] %}
  {% if extension %}
    {{ return({'release': extension, 'edition': 'extension'}) }}
  {% elif has_version %}
    {{ return({'release': scd2._query('select scd2.version()')[0][0].split()[0], 'edition': 'portable'}) }}
  {% endif %}
  {{ return(none) }}
{% endmacro %}


{# Either edition will do, of this package's release or a later one. #}
{% macro _require_scd2() %}
  {% set installed = scd2._installed() %}
  {% if installed is none %}
    {% set has_files = scd2._query(
         "select exists (select from pg_catalog.pg_available_extensions where name = 'scd2')")[0][0] %}
    {% do exceptions.raise_compiler_error(
         'scd2 is not installed in database "' ~ target.dbname ~ '". Install one of its editions.\n'
         ~ 'The extension, which is the faster: '
         ~ ('' if has_files else
            'on the server, run "make && make install" in the source directory of scd2. Then, ')
         ~ 'as a superuser, run in that database: CREATE EXTENSION scd2;\n'
         ~ 'The portable edition, for a hosted server: run "make portable" in the source directory. '
         ~ 'Then, as a role with CREATE on the database, run: psql -1 -f scd2-portable.sql') %}
  {% elif installed.release.split('.')[:2] | map('int') | list < scd2._release() %}
    {% do exceptions.raise_compiler_error(
         'This package needs scd2 ' ~ scd2._release() | join('.') ~ ' or later, and database "' ~ target.dbname
         ~ '" has ' ~ installed.release ~ '. '
         ~ ('Install the new release on the server. Then, as a superuser, run in that database: '
            ~ 'ALTER EXTENSION scd2 UPDATE;' if installed.edition == 'extension' else
            'As the role that installed it, run the script of the new release: psql -1 -f scd2-portable.sql')) %}
  {% endif %}
{% endmacro %}
