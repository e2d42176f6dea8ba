-- The tour that "make demo" gives: docs/tutorial.md, in short.

\set ON_ERROR_STOP on
\pset footer off
\set ECHO queries

\echo '== A log of customers. Ada moved to Lima in June, and her email address was mended in July.\n'
CREATE TABLE customer_log (customer_id int, email text, city text, changed_on date);
INSERT INTO customer_log VALUES
    (1, 'ada@exmaple.com', 'Oslo', '2025-01-10'),
    (1, 'ada@exmaple.com', 'Lima', '2025-06-01'),
    (1, 'ada@example.com', 'Lima', '2025-07-01'),
    (2, 'bob@example.com', 'Rome', '2025-02-01');

\echo '\n== Build the dimension. A new city starts a version; a new address is written into all.\n'
SELECT scd2.define('dim_customer', source => 'customer_log', key => 'customer_id',
                   updated_at => 'changed_on', overwrite_cols => 'email');
ALTER TABLE dim_customer ADD customer_sk bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY;
CALL scd2.merge('dim_customer');
SELECT * FROM dim_customer ORDER BY customer_id, valid_from;

\echo '== A late row: Ada moved to Bonn in March. And a correction: Bob lives in Riga.\n'
INSERT INTO customer_log VALUES (1, 'ada@exmaple.com', 'Bonn', '2025-03-15');
UPDATE customer_log SET city = 'Riga' WHERE customer_id = 2;

\echo '\n== Merge those months again, twice. Versions keep their surrogate keys, and a repeat writes nothing.\n'
CALL scd2.merge('dim_customer', '2025-02-01', '2025-04-01');
CALL scd2.merge('dim_customer', '2025-02-01', '2025-04-01');
SELECT * FROM dim_customer ORDER BY customer_id, valid_from;

\echo '== Each order finds its customer as she was on that day.\n'
SELECT scd2.create_views('dim_customer');
CREATE TABLE orders (customer_id int, ordered_on date);
INSERT INTO orders VALUES (1, '2025-02-20'), (1, '2025-04-02'), (1, '2025-06-15');
SELECT ordered_on, city, customer_sk
FROM orders JOIN LATERAL dim_customer_as_of(ordered_on) USING (customer_id) ORDER BY 1;

\echo '== Cities have sales agents, who change too. A timeline joins the two histories.\n'
CREATE TABLE city_log (city text, agent text, changed_on date);
INSERT INTO city_log VALUES
    ('Oslo', 'Kim', '2024-01-01'), ('Bonn', 'Kim', '2024-01-01'), ('Riga', 'Max', '2024-01-01'),
    ('Lima', 'Max', '2024-01-01'), ('Bonn', 'Sam', '2025-05-01');
SELECT scd2.define('dim_city', source => 'city_log', key => 'city', updated_at => 'changed_on');
CALL scd2.merge('dim_city');
SELECT scd2.create_timeline('customer_agents', 'dim_customer c, dim_city', columns => 'c.city, agent');
SELECT customer_id, city, agent, valid_from::date, valid_to::date FROM customer_agents ORDER BY 1, 4;

\echo '== docs/tutorial.md takes these steps slowly, and "make psql" opens a server to try them on.'
