{# The server's reading functions, for relations that may be clones, samples or not built yet. #}

{#
  A subquery that calls scd2.<routine>. The server cannot read a sample, which has no definition.
  That gives no rows, and the select list "shape", in which {0} is the table.
#}
{% macro _reading_call(routine, relation, bounds, arguments, shape) %}
  {% set table = scd2._table(relation) %}
  {% set name = table.include(database=false).render() %}
  {% if scd2._is_mock(relation) %}
    {% do exceptions.raise_compiler_error(
         'scd2.' ~ routine ~ ' reads the table itself, so a unit test cannot give it rows. '
         ~ 'Call it in a model of its own, and make that the input.') %}
  {% elif scd2._is_sample(table) %}
    {{ return('(select ' ~ shape.format(name) ~ ' where false)') }}
  {% endif %}

  {% set form = scd2._query_json(
       'select to_jsonb(scd2_engine.form_of(oid)) from pg_catalog.pg_class'
       ~ " where relkind = 'v' and oid = to_regclass(" ~ scd2._name(table) ~ ')') or scd2._form(table) %}
  {% set parts = ['null::' ~ name] %}
  {% for bound in bounds %}
    {% do parts.append('null' if bound is none else scd2._instant(form, scd2._expression(bound))) %}
  {% endfor %}
  {{ return('(select * from scd2.' ~ routine ~ '(' ~ (parts + scd2._named(arguments)) | join(',\n    ')
            ~ ')' ~ (' limit 0' if relation.limit == 0 else '') ~ ')') }}
{% endmacro %}


{# A list of relations as a map from their names; a map stays as it is. #}
{% macro _aliased(histories) %}
  {# A relation passes for a mapping too. #}
  {% if histories is string or histories.identifier is defined %}
    {% do exceptions.raise_compiler_error(
         "scd2.timeline takes a list such as [ref('a'), ref('b')], or a map from aliases to these.") %}
  {% elif histories is mapping %}
    {{ return(histories) }}
  {% endif %}
  {% set aliased = {} %}
  {% for relation in histories %}
    {% set alias = scd2._quote((relation.identifier or relation) | replace('__dbt__cte__', '')) %}
    {% if alias in aliased %}
      {% do exceptions.raise_compiler_error(
           'scd2.timeline has two histories named ' ~ alias ~ ". Give aliases: {'a': ref(...), ...}.") %}
    {% endif %}
    {% do aliased.update({alias: relation}) %}
  {% endfor %}
  {{ return(aliased) }}
{% endmacro %}


{% macro _timeline(histories, columns, join_on, full_join) %}
  {% set items, samples, stand_ins = [], {}, {} %}
  {% for alias, relation in histories.items() %}
    {% set table = scd2._table(relation) %}
    {% set name = scd2._qualified_name(table) %}
    {% if name is none %}
      {{ return('select ' ~ scd2._not_built()) }}
    {% elif scd2._is_sample(table) %}
      {% do samples.update({name: table}) %}
    {% endif %}
    {# Under --empty, --sample and in a unit test, ref() gives other rows than the table's. #}
    {% if scd2._is_mock(relation) or relation | string != relation.render() %}
      {% do stand_ins.update({name: '(select * from ' ~ relation ~ ')'}) %}
    {% endif %}
    {% do items.append(name ~ ' ' ~ alias) %}
  {% endfor %}

  {% set keys = {} %}
  {% for alias, values in (join_on or {}).items() %}
    {% do keys.update({scd2._unquote(alias): scd2._list(values)}) %}
  {% endfor %}

  {# A sample gets its definition back for a moment. The order keeps two threads from a deadlock. #}
  {% set take_back = scd2._try_out() if samples else none %}
  {% for name, table in samples | dictsort %}
    {% do scd2._define_like(table, scd2._sample(table)) %}
  {% endfor %}
  {% set query = namespace(text=scd2._query(
       'select scd2.timeline(' ~ [scd2._literal(items | join(', ')), scd2._literal(columns),
                                  scd2._literal(keys or none), scd2._literal(full_join)] | join(', ') ~ ')')[0][0]) %}
  {% do scd2._execute(take_back) %}

  {% for name, stand_in in stand_ins.items() %}
    {% set query.text = query.text | replace('FROM ' ~ name ~ ' ', 'FROM ' ~ stand_in ~ ' ') %}
  {% endfor %}
  {{ return(query.text) }}
{% endmacro %}


{# The name as the server writes it, or none if there is no such relation. #}
{% macro _qualified_name(relation) %}
  {{ return(scd2._query_json(
       "select to_jsonb(format('%s.%I', relnamespace::regnamespace, relname))"
       ~ ' from pg_catalog.pg_class where oid = to_regclass(' ~ scd2._name(relation) ~ ')')) }}
{% endmacro %}
