# Usage: awk -v versions=OLD--NEW -f tools/join-update.awk PART...
#
# Joins the parts of an update script. A line of a part can take in a file of src/sql:
#
#   @include routines/changes.sql    as it stands
#   @replace schema/4_views.sql      with CREATE OR REPLACE for each routine and view
#   @supersede routines/define.sql   in place of the routine of that name, whose arguments or
#                                    result differ; see src/sql/updates/supersede.sql

function fail(message) {
	print FILENAME ":" FNR ": " message >"/dev/stderr"
	exit 1
}

function take_in(file, replace,    path, line, status) {
	path = "src/sql/" file
	while ((status = (getline line <path)) > 0) {
		if (replace && line ~ /^CREATE (FUNCTION|PROCEDURE|AGGREGATE|VIEW) /)
			sub(/^CREATE/, "CREATE OR REPLACE", line)
		print line
	}
	if (status < 0)
		fail("cannot read " path)
	close(path)
}

function supersede(file,    name, old_name) {
	name = file
	gsub(/^.*\/|\.sql$/, "", name)
	old_name = name "_" versions
	sub(/--.*/, "", old_name)
	gsub(/\./, "_", old_name)

	print "ALTER ROUTINE scd2." name " RENAME TO " old_name ";"
	take_in(file)
	take_in("updates/supersede.sql")
	print "CALL scd2.supersede('scd2." old_name "'::regproc, 'scd2." name "'::regproc);"
	print "DROP PROCEDURE scd2.supersede;"
}

FNR == 1 && NR > 1 { print "" }
!/^@/ { print; next }
NF == 2 && $1 == "@include" { take_in($2); next }
NF == 2 && $1 == "@replace" { take_in($2, 1); next }
NF == 2 && $1 == "@supersede" { supersede($2); next }
{ fail("expected @include, @replace or @supersede, and one file") }
