"""Grading a whole class, and running its tournament.

Start with `run` in `commands/grade.py`. A class's work goes through these:

    files, students, submissions   find the files, and say whose each is or stop to ask
    program                        splits a file's code into statements
    scheme                         picks the checks
    process, worker                run a statement at a time, in another process, within limits
    marking                        marks each file, and adds up the class
    reports, gradebook             write the results

A tournament finds, reads and runs in the same way. Start there with `run` in
`commands/tournament.py`.
"""
