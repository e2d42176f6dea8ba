# Joins the portable edition's script. Lines that begin with @ take in other files:
#
#   @include GLOB   as they stand
#   @stages GLOB    each stage's template, as a function that returns it
#   @shared GLOB    the extension's SQL, made repeatable. A routine in C keeps its signature and its
#                   comment, and gets the body of its name from bodies/, or else one that refuses.
#   @arguments      in such a body, the name and the text of each argument whose default is NULL

function fail(message) {
	print "join.awk: " message >"/dev/stderr"
	exit 1
}

function stem(path) {
	sub(/.*\//, "", path)
	sub(/\.sql$/, "", path)
	return path
}

function exists(path) {
	return system("test -f " path) == 0
}

function take(line,    words, command, path, found) {
	if (line ~ /^@arguments/) {
		print arguments
		return
	}
	if (line !~ /^@(include|stages|shared) /) {
		gsub(/@VERSION@/, version, line)
		print line
		return
	}
	split(line, words, " ")
	command = "LC_ALL=C ls -d " words[2]
	while ((command | getline path) > 0) {
		found = 1
		if (words[1] == "@shared")
			share(path)
		else if (words[1] == "@stages") {
			print "CREATE FUNCTION scd2_engine.stage_" stem(path) "() RETURNS text IMMUTABLE RETURN $stage$"
			include(path)
			print "$stage$;"
		} else
			include(path)
	}
	close(command)
	if (!found)
		fail("no file matches " words[2])
}

function include(path,    line) {
	while ((getline line <path) > 0)
		take(line)
	close(path)
}

function share(path,    line, name, skips, body, words) {
	name = stem(path)
	if (name ~ /^(chain_agg|forget_dropped|row_image|run_on_shard)$/)
		return
	# What comes before scd2.chain serves only its C function.
	skips = name == "chain"
	while ((getline line <path) > 0) {
		if (line ~ /^CREATE FUNCTION scd2\.chain\(/)
			skips = 0
		# Only an extension has to ask pg_dump for its tables' rows.
		if (skips || line ~ /pg_extension_config_dump/)
			continue
		if (match(line, /^CREATE (FUNCTION|PROCEDURE) scd2\.[a-z_]+/)) {
			name = substr(line, 1, RLENGTH)
			sub(/.*\./, "", name)
			arguments = ""
		} else if (line ~ / DEFAULT NULL/ && split(line, words, " "))
			arguments = arguments (arguments ? ",\n" : "") "        '" words[1] "', scd2_engine.as_text(" words[1] ")"
		if (line ~ /^CREATE (FUNCTION|PROCEDURE|AGGREGATE|VIEW) /)
			sub(/CREATE/, "CREATE OR REPLACE", line)
		sub(/^CREATE TABLE/, "CREATE TABLE IF NOT EXISTS", line)
		if (sub(/ ?LANGUAGE c /, " ", line) + sub(/ ?LANGUAGE c$/, "", line))
			sub(/ SUPPORT [a-z0-9_.]+/, "", line)
		if (!sub(/ *AS 'MODULE_PATHNAME'.*/, "", line)) {
			print line
			continue
		}
		print line
		body = "src/portable/bodies/" name ".sql"
		if (exists(body))
			include(body)
		else
			print "LANGUAGE plpgsql AS $$\n-- @plpgsql_check_options: extra_warnings = off\nBEGIN\n" \
				"    PERFORM scd2.needs_extension('scd2." name "');\n    RAISE feature_not_supported;\nEND $$;"
	}
	close(path)
	print ""
}

{ take($0) }
