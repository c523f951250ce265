"""Grading a whole class, and running its tournament.

Start with `run` in `commands/grade.py`, and then `batch.py`. A class's work goes through these:

    Find it       files lists folders and zips; submissions and students say whose each file is
    Read it       reading gets the code out, and statements cuts it up; scheme picks the checks
    Run it        session gives the statements to a process, within limits; inside that process
                  is worker, with stand_ins for Jupyter. jobs keeps one going on each core
    Mark it       marking for one file, batch for all of them, totals for each student;
                  journal keeps what is finished, in case the run is interrupted
    Write it out  output saves the reports and pages; gradebook fills in a csv_file

A tournament finds, reads and runs in the same way. Then see entrants, tournament and
tournament_page.
"""
