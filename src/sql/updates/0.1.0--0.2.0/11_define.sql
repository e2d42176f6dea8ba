@supersede routines/define.sql
@replace schema/4_views.sql
