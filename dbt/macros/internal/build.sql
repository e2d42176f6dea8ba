{# The steps that the two materializations share. #}

{#
  Defines the target, carries out the request, and stores the node's result. "on_schema_change" is the
  one in force, whether or not the options give it.
#}
{% macro _build(relation, existing, options, request, on_schema_change='append_new_columns') %}
  {% set partial = scd2._is_partial() %}
  {% if partial and existing is not none %}
    {% call noop_statement('main', 'SCD2 left alone by --empty or --sample', 'SCD2', 0) %}
      -- Part of a source is never merged into a history.
    {% endcall %}
    {{ return(none) }}
  {% endif %}

  {% set request = {} if partial else request %}
  {% set audit = scd2._boolean('audit', config.get('audit')) and not partial %}
  {% set report = {'statements': [], 'inserted': 0, 'updated': 0, 'deleted': 0} %}
  {% set options = dict(options, force=true if request.force else options.force,
                        source_query=sql | trim) %}

  {# A full refresh is how dbt's users pick up new columns, whatever on_schema_change says. #}
  {% set widen = request.full_refresh and on_schema_change != 'append_new_columns' %}
  {% set on_schema_change = 'append_new_columns' if widen else on_schema_change %}
  {% set views = scd2._set_views_aside(relation)
       if existing is not none and on_schema_change == 'append_new_columns' else [] %}
  {% do scd2._define(relation, dict(options, on_schema_change=on_schema_change) if widen else options, report) %}
  {% if existing is none and config.get('contract') and config.get('contract').enforced %}
    {% do scd2._withhold_defaults(relation) %}
  {% endif %}
  {% if existing is none and config.get('unlogged') %}
    {% do scd2._execute('alter table ' ~ relation ~ ' set unlogged') %}
  {% endif %}

  {# Indexes are cheaper after the load, but a table that outlives a failure must have them. #}
  {% set is_distributed = scd2._is_distributed(relation) %}
  {% set index_first = existing is none and (request.batch or audit or is_distributed) %}
  {% if index_first %}
    {% do create_indexes(relation) %}
  {% endif %}

  {% set runs = scd2._plan(relation, request) %}
  {% for arguments in runs %}
    {% if is_distributed %}
      {% do scd2._commit_for_shards(audit) %}
    {% endif %}
    {% set run, messages = scd2._merge(relation, arguments, audit, report) %}
    {% if is_distributed %}
      {% do scd2._begin() %}
    {% endif %}
    {# The first run has added and widened the columns, and the views' absence is not committed. #}
    {% if loop.first %}
      {% do scd2._execute(views | join(';\n')) %}
    {% endif %}
    {% if run['status'] == 'failed' %}
      {# dbt rolls back on an error, which would take the evidence with it. #}
      {% do scd2._commit() %}
      {# The warning has the findings, and the names of the tables. #}
      {% do exceptions.raise_database_error(messages | join('\n')) %}
    {% endif %}
    {% do scd2._relay(messages) %}
    {% if loop.first %}
      {% do scd2._check_table_against_contract(relation, on_schema_change) %}
    {% endif %}
    {% if request.batch %}
      {% do scd2._commit() %}
      {% do scd2._log('batch ' ~ loop.index ~ ' of ' ~ loop.length ~ ', ' ~ arguments.range_start
                      ~ ' to ' ~ arguments.range_end ~ ': ' ~ scd2._counts(run)) %}
      {% do scd2._begin() %}
    {% endif %}
  {% else %}
    {% do scd2._execute(views | join(';\n')) %}
    {% do scd2._check_table_against_contract(relation, on_schema_change) %}
  {% endfor %}

  {# Nothing is missing now, so this only sets the marks. Rows that it found would escape an audit. #}
  {% if request.batch and runs and not (request.start or request.end or request.key_filter or audit) %}
    {% do scd2._commit() %}
    {% do scd2._execute('call ' ~ scd2._call('backfill', relation,
                                             {'batch': request.batch, 'only_missing': true})) %}
    {% do scd2._begin() %}
  {% endif %}
  {% if widen %}
    {% do scd2._define(relation, options, report) %}
  {% endif %}
  {% if not index_first and (existing is none or request.full_refresh) %}
    {% do scd2._rebuild_indexes(relation) %}
  {% endif %}

  {% call noop_statement('main', 'SCD2 ' ~ scd2._counts(report), 'SCD2',
                         report.inserted + report.updated + report.deleted) -%}
    {{ report.statements | join(';\n\n') }};
  {%- endcall %}
{% endmacro %}


{% macro _finish(relation, existing) %}
  {% do apply_grants(relation, config.get('grants'),
                     should_revoke=should_revoke(existing, full_refresh_mode=false)) %}
  {% do persist_docs(relation, model) %}
  {% set later_hooks = scd2._run_post_hooks() %}
  {% if existing is none and scd2._is_partial() %}
    {% do scd2._mark_as_sample(relation) %}
  {% endif %}
  {% do scd2._commit() %}
  {% for hook in later_hooks %}
    {% do scd2._execute(hook) %}
  {% endfor %}
  {% do run_hooks(post_hooks, inside_transaction=false) %}
{% endmacro %}


{# A config is the whole truth, so what it does not give is taken back, which scd2.define would refuse. #}
{% macro _define(relation, options, report) %}
  {% set query = 'select ' ~ scd2._call('redefine', relation, options, schema='scd2_engine') %}
  {% do report.statements.append(query) %}
  {% do scd2._relay(scd2._query_with_messages(query)[1]) %}
{% endmacro %}


{# Does one run, adds it to the report, and returns its row of scd2.runs and its messages. #}
{% macro _merge(relation, arguments, audit, report) %}
  {% set query = 'select status, inserted, updated, deleted from '
                 ~ (scd2._call('audit', relation, dict(arguments, checks=scd2._checks())) if audit
                    else scd2._call('apply', relation, arguments)) %}
  {% do report.statements.append(query) %}
  {% do scd2._set_note() %}
  {% set rows, messages = scd2._query_with_messages(query) %}
  {% set run = rows[0] %}
  {% for count in ('inserted', 'updated', 'deleted') %}
    {% do report.update({count: report[count] + run[count] | int}) %}
  {% endfor %}
  {{ return((run, messages)) }}
{% endmacro %}


{# The audit's checks as the text of an array. Like hooks, they may mention "this". #}
{% macro _checks() %}
  {% set checks = config.get('audit_checks') or [] %}
  {% set elements = [] %}
  {% for check in ([checks] if checks is string else checks) %}
    {% do elements.append('"' ~ render(check) | replace('\\', '\\\\') | replace('"', '\\"') ~ '"') %}
  {% endfor %}
  {{ return('{' ~ elements | join(',') ~ '}') }}
{% endmacro %}


{% macro _counts(run) %}
  {{ return('inserted ' ~ run['inserted'] ~ ', updated ' ~ run['updated']
            ~ ', deleted ' ~ run['deleted']) }}
{% endmacro %}


{# Makes the indexes that dbt manages, which it names by an MD5 hash, those of the config. #}
{% macro _rebuild_indexes(relation) %}
  {% for row in scd2._query(
       'select c.oid::regclass::text from pg_catalog.pg_index i'
       ~ ' join pg_catalog.pg_class c on c.oid = i.indexrelid'
       ~ ' where i.indrelid = ' ~ scd2._name(relation) ~ "::regclass and c.relname ~ '^[0-9a-f]{32}$'") %}
    {% do scd2._execute('drop index ' ~ row[0]) %}
  {% endfor %}
  {% do create_indexes(relation) %}
{% endmacro %}
