"""Reading people's labels: a team's own table, or a blind sheet that has been filled in."""
