{# From dbt's flags and vars to the runs that they ask for. #}

{% macro _request(options) %}
  {% set request = {'key_filter': var('scd2_key_filter', none) or none,
                    'force': scd2._boolean('scd2_force', var('scd2_force', none))} %}
  {# One command serves the whole project, and current state has no past to replay. #}
  {% if options.strategy in ('timestamp', 'check') %}
    {{ return(request) }}
  {% endif %}

  {% do request.update(
       start=invocation_args_dict.get('event_time_start') or var('scd2_start', none) or none,
       end=invocation_args_dict.get('event_time_end') or var('scd2_end', none) or none,
       batch=scd2._interval(var('scd2_batch_size', none) or none),
       prune=none if var('scd2_prune', none) is none else scd2._boolean('scd2_prune', var('scd2_prune')),
       only_missing=scd2._boolean('scd2_only_missing', var('scd2_only_missing', none)),
       full_refresh=should_full_refresh()) %}
  {% if request.full_refresh and (request.start or request.end or request.batch) %}
    {% do exceptions.raise_compiler_error(
         'A full refresh covers all time in one run, so it takes no range and no scd2_batch_size. '
         ~ 'To rebuild a range, leave out --full-refresh and set the var scd2_prune to true.') %}
  {% elif request.only_missing and not request.batch %}
    {% do exceptions.raise_compiler_error('scd2_only_missing needs scd2_batch_size.') %}
  {% endif %}

  {# A run over periods covers all time, so a prune that was meant for a range is not for it. #}
  {% if options.strategy == 'periods' %}
    {% do request.update(prune=none if request.start or request.end else request.prune,
                         start=none, end=none, batch=none) %}
  {% endif %}
  {{ return(request) }}
{% endmacro %}


{# The range's start less the lookback, but not before begin_at. None if that is no earlier. #}
{% macro _reach_back(relation, start, end) %}
  {% set zone = scd2._zone(scd2._definition(relation).time_zone) %}
  {% set query %}
    select nullif(earlier, start_at)::text, start_at >= end_at
    from scd2.definitions d,
         scd2.to_timestamptz({{ scd2._literal(start) }}, d.time_zone) start_at,
         scd2.to_timestamptz({{ scd2._literal(end) }}, d.time_zone) end_at,
         least(start_at, greatest(
           scd2.to_timestamptz((start_at at time zone {{ zone }}) - coalesce(d.lookback, '1 day'), d.time_zone),
           scd2.to_timestamptz(d.begin_at, d.time_zone))) earlier
    where d.target = {{ scd2._name(relation) }}::regclass
  {% endset %}
  {% set earlier, is_empty = scd2._query(query)[0] %}
  {# The extension cannot see this mistake once the start has moved. #}
  {% if is_empty %}
    {% do exceptions.raise_compiler_error(
         'The start of the range, ' ~ start ~ ', must be before its end, ' ~ end ~ '.') %}
  {% endif %}
  {{ return(earlier) }}
{% endmacro %}


{# The arguments of each run. #}
{% macro _plan(relation, request) %}
  {% set start, end = request.get('start'), request.get('end') %}
  {% set earlier = scd2._reach_back(relation, start, end) if start else none %}
  {# The lookback is there to find late rows: only the range that was asked for is pruned. #}
  {% set prune = request.get('prune') %}
  {% set prunes = earlier and (scd2._definition(relation).prune if prune is none else prune) %}
  {% set ranges = [(start, end, true), (earlier, start, false)] if prunes else [(earlier or start, end, prune)] %}

  {% set runs = [] %}
  {% for range_start, range_end, prune in ranges %}
    {% set bounds = [(range_start, range_end)] %}
    {% if request.batch %}
      {% set bounds = scd2._query(
           'select b.range_start::text, b.range_end::text from scd2.batches('
           ~ [scd2._name(relation), scd2._literal(range_start), scd2._literal(range_end),
              scd2._literal(request.batch), scd2._literal(request.only_missing)] | join(', ')
           ~ ') b order by b.range_start') %}
    {% endif %}
    {% for batch_start, batch_end in bounds %}
      {% do runs.append({'range_start': batch_start, 'range_end': batch_end, 'prune': prune,
                         'key_filter': request.get('key_filter'), 'force': request.force or none,
                         'full_refresh': request.full_refresh or none}) %}
    {% endfor %}
  {% endfor %}
  {{ return(runs) }}
{% endmacro %}
