@include routines/as_owner.sql
@include routines/amend.sql
@include routines/record_failure.sql
