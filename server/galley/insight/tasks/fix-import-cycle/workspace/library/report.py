from library.members import Member

if __name__ == "__main__":
    loan = Member("Kim", "child").borrow("Tides")
    print(f"{loan.title}: {loan.days} days")
