{#
  A post-hook for a model of facts: links it to a history, and looks its rows up. A history that
  was built from a sample has no definition, so there the columns stay as the model made them.
#}
{% macro link(history, at, columns, key=none, unknown=none) %}
  {% if execute %}
    {% do scd2._require_scd2() %}
    {% if not scd2._is_sample(history) %}
      call {{ scd2._call('link', this, {'target': history.include(database=false).render(), 'key': scd2._list(key),
                                        'at': at, 'columns': scd2._list(columns), 'unknown': unknown}) }}
    {% endif %}
  {% endif %}
{% endmacro %}
